/** The start of the name of each of Hudi's lock settings. */
export const LOCK_PREFIX = 'hoodie.write.lock.';
export const PROVIDER_SETTING = `${LOCK_PREFIX}provider`;
/** The Java package of most of Hudi's lock providers. */
export const PROVIDER_PACKAGE = 'org.apache.hudi.client.transaction.lock';

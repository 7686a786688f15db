/** For a JVM that lives too briefly for the optimising compiler and the verifier of classes to earn back their work. */
export const QUICK_JVM = [
  '-XX:TieredStopAtLevel=1',
  '-XX:+UseSerialGC',
  '-XX:MetaspaceSize=256m',
  '-XX:+UnlockDiagnosticVMOptions',
  '-XX:-BytecodeVerificationRemote',
];

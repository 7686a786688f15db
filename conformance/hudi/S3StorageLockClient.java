package org.apache.hudi.aws.transaction.lock;

import com.amazonaws.auth.AWSStaticCredentialsProvider;
import com.amazonaws.auth.BasicAWSCredentials;
import com.amazonaws.client.builder.AwsClientBuilder.EndpointConfiguration;
import com.amazonaws.services.s3.AmazonS3;
import com.amazonaws.services.s3.AmazonS3ClientBuilder;
import com.amazonaws.services.s3.model.AmazonS3Exception;
import com.amazonaws.services.s3.model.ObjectMetadata;
import com.amazonaws.services.s3.model.PutObjectRequest;
import com.amazonaws.services.s3.model.S3Object;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.URI;
import java.util.Properties;
import org.apache.hudi.client.transaction.lock.StorageLockClient;
import org.apache.hudi.client.transaction.lock.models.LockGetResult;
import org.apache.hudi.client.transaction.lock.models.LockUpsertResult;
import org.apache.hudi.client.transaction.lock.models.StorageLockData;
import org.apache.hudi.client.transaction.lock.models.StorageLockFile;
import org.apache.hudi.common.util.Option;
import org.apache.hudi.common.util.collection.Pair;

/**
 * A stand-in, written for this harness, for the class that Hudi's StorageBasedLockProvider loads by this name
 * and that the Spark bundle lacks. It only carries bytes. The lease's path, format and rules stay Hudi's.
 */
public class S3StorageLockClient implements StorageLockClient {
  private final AmazonS3 s3;
  private final String bucket;
  private final String key;

  public S3StorageLockClient(String owner, String lockFile, Properties options) {
    bucket = URI.create(lockFile).getAuthority();
    key = keyOf(lockFile);
    String[] store = options.getProperty("hoodie.conformance.store").split(" ");
    s3 = AmazonS3ClientBuilder.standard()
        .withEndpointConfiguration(new EndpointConfiguration(store[0], "us-east-1"))
        .withCredentials(new AWSStaticCredentialsProvider(new BasicAWSCredentials(store[1], store[2])))
        .withPathStyleAccessEnabled(true)
        .build();
  }

  public Pair<LockGetResult, Option<StorageLockFile>> readCurrentLockFile() {
    if (!s3.doesObjectExist(bucket, key)) {
      return Pair.of(LockGetResult.NOT_EXISTS, Option.empty());
    }
    try (S3Object found = s3.getObject(bucket, key)) {
      String version = found.getObjectMetadata().getETag();
      return Pair.of(LockGetResult.SUCCESS, Option.of(StorageLockFile.createFromStream(found.getObjectContent(), version)));
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
  }

  public Pair<LockUpsertResult, Option<StorageLockFile>> tryUpsertLockFile(StorageLockData lease, Option<StorageLockFile> last) {
    byte[] bytes = StorageLockFile.toByteArray(lease);
    ObjectMetadata metadata = new ObjectMetadata();
    metadata.setContentLength(bytes.length);
    PutObjectRequest put = new PutObjectRequest(bucket, key, new ByteArrayInputStream(bytes), metadata);
    if (last.isPresent()) {
      put.putCustomRequestHeader("If-Match", '"' + last.get().getVersionId() + '"');
    } else {
      put.putCustomRequestHeader("If-None-Match", "*");
    }
    try {
      return Pair.of(LockUpsertResult.SUCCESS, Option.of(new StorageLockFile(lease, s3.putObject(put).getETag())));
    } catch (AmazonS3Exception error) {
      if (error.getStatusCode() != 412) {
        throw error;
      }
      return Pair.of(LockUpsertResult.ACQUIRED_BY_OTHERS, Option.empty());
    }
  }

  public Option<String> readObject(String file, boolean checkExistsFirst) {
    return s3.doesObjectExist(bucket, keyOf(file)) ? Option.of(s3.getObjectAsString(bucket, keyOf(file))) : Option.empty();
  }

  public boolean writeObject(String file, String content) {
    s3.putObject(bucket, keyOf(file), content);
    return true;
  }

  public void close() {
    s3.shutdown();
  }

  private static String keyOf(String url) {
    return URI.create(url).getPath().substring(1);
  }
}

"""Prints the class path of HDFS's mini cluster and of the Hive metastore, whose jars come with PySpark."""

import os
from pathlib import Path

import pyspark

from conformance.bundles import maven_jar

# The mini cluster must be of the Hadoop that PySpark has. It calls JUnit's assertions.
FURTHER_JARS = ("org.apache.hadoop:hadoop-client-minicluster:3.3.4", "junit:junit:4.13.2")

if __name__ == "__main__":
    jars = [Path(pyspark.__file__).parent / "jars" / "*", *map(maven_jar, FURTHER_JARS)]
    print(os.pathsep.join(map(str, jars)))

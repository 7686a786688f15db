"""Cases for the services other than native compaction, each a story that Hudi and Laketender act out."""

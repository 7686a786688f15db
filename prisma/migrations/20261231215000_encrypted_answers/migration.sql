ALTER TABLE "queries" DROP COLUMN "outcome", ADD COLUMN "answerKey" TEXT;

-- An answer is wanted only for a moment, so it stays out of the write-ahead log, and with that out of replicas.
CREATE UNLOGGED TABLE "query_answers" (
    "queryId" UUID NOT NULL,
    "encrypted" BYTEA NOT NULL,
    "createdAt" TIMESTAMPTZ(3) NOT NULL DEFAULT CURRENT_TIMESTAMP,

    CONSTRAINT "query_answers_pkey" PRIMARY KEY ("queryId")
);

-- Ciphertext does not compress.
ALTER TABLE "query_answers" ALTER COLUMN "encrypted" SET STORAGE EXTERNAL;

ALTER TABLE "query_answers" ADD CONSTRAINT "query_answers_queryId_fkey" FOREIGN KEY ("queryId") REFERENCES "queries"("id") ON DELETE CASCADE ON UPDATE CASCADE;

-- The files of a table that was ever used still hold its deleted answers and secrets.
INSERT INTO "secrets" ("name", "value")
SELECT 'purge-due', ''
WHERE pg_relation_size('queries') + pg_relation_size('webhooks') + pg_relation_size('ingestions') > 0;

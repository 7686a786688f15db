-- AlterTable
ALTER TABLE "ingestions" ADD COLUMN     "lastComparison" JSONB,
ADD COLUMN     "request" JSONB;

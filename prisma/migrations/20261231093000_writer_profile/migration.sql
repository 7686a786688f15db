-- What storage shows of the writers moves into one object. Without its mark, each table is read whole at its next
-- observation, which fills in the new signs.
UPDATE "tables" SET
  "facts" = ("facts" - 'hasBuckets' - 'isFlink') || jsonb_build_object('writerSigns', jsonb_build_object(
    'engine', CASE WHEN "facts" -> 'isFlink' = 'true' THEN 'flink' END,
    'hasBuckets', COALESCE("facts" -> 'hasBuckets', 'false'),
    'isNonBlocking', false,
    'onlyAppends', false,
    'isBackToBack', false)),
  "timelineMark" = NULL
WHERE jsonb_typeof("facts") = 'object';

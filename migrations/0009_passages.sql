-- A long message has a vector for each of its passages (see daemon/matching/passages.py).
CREATE TABLE passage_vectors (
    key INTEGER NOT NULL,  -- the entry's
    session INTEGER NOT NULL,  -- 0 for none
    signs BLOB NOT NULL,  -- a bit a dimension, for a first quick scan
    vector BLOB NOT NULL,  -- a signed byte a dimension
    passage INTEGER NOT NULL DEFAULT 0,
    UNIQUE (key, passage)
) STRICT;

INSERT INTO passage_vectors SELECT *, 0 FROM vectors;
DROP TABLE vectors;
ALTER TABLE passage_vectors RENAME TO vectors;
CREATE INDEX vectors_by_session ON vectors (session, signs, key);

INSERT OR IGNORE INTO unembedded
SELECT key FROM vectors CROSS JOIN entries USING (key)
WHERE length(content) > 1200 AND EXISTS (SELECT 1 FROM state WHERE name = 'model');

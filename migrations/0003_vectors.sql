-- What entries mean, by the model that `state` names, or else as their writers gave it.
-- A plain table and not vec0, which applies most conditions only after it has chosen the nearest.
CREATE TABLE vectors (
    key INTEGER PRIMARY KEY,  -- the entry's
    session INTEGER NOT NULL,  -- 0 for none
    signs BLOB NOT NULL,  -- a bit a dimension, for a first quick scan
    vector BLOB NOT NULL  -- a signed byte a dimension
) STRICT;

CREATE INDEX vectors_by_session ON vectors (session, signs);

-- The entries that wait for the model. The newest has the lowest key.
CREATE TABLE unembedded (key INTEGER PRIMARY KEY) STRICT;

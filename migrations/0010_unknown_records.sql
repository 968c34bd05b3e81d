-- How many records of each type the log's importer did not know, as a JSON object.
ALTER TABLE log_files ADD COLUMN unknown TEXT NOT NULL DEFAULT '{}';

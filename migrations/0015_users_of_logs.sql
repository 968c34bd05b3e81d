-- Whose sessions a log holds, where it names nobody itself: `smith import --user`.
ALTER TABLE sources ADD COLUMN user TEXT;
ALTER TABLE log_files ADD COLUMN user TEXT;
ALTER TABLE kept_logs ADD COLUMN user TEXT;

-- A session's counts for statistics (see daemon/activity/tallies.py). They go with its turns.
ALTER TABLE turn_builds ADD COLUMN basis INTEGER;
ALTER TABLE turn_builds ADD COLUMN tallies BLOB;

CREATE TRIGGER stale_turns_take_their_tallies AFTER UPDATE OF change ON turn_builds BEGIN
    UPDATE turn_builds SET basis = NULL, tallies = NULL WHERE session = new.session;
END;

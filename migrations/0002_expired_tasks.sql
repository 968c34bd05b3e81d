-- Release 0.1.0 left expired tasks in search. The next sweep meets them again, and takes them out.
UPDATE tasks SET told = 0 WHERE told AND status != 'pending';

-- The events that were pruned, each by a hash of its author and id. An entry has the state in which it ended.
CREATE TABLE pruned (key INTEGER PRIMARY KEY, state TEXT);
DELETE FROM meta WHERE key = 'pruned_before';

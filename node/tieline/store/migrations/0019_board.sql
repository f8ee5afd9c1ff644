-- The board shows the finished tasks of every machine.
UPDATE entries SET finished_at = (SELECT max(received_at) FROM entries AS answer WHERE answer.re = entries.id)
WHERE author != '' AND type = 'REQUEST' AND kind = 'message' AND state = 'answered';
CREATE INDEX entries_finished_anywhere ON entries (finished_at) WHERE finished_at IS NOT NULL;

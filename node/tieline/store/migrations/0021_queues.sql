-- A run that only waits its turn is in line. A round of the runs reads the front of each line, and all the others.
DROP INDEX runs_unfinished;
CREATE INDEX runs_in_line ON runs (project, type, position, why)
WHERE state = 'queued' AND NOT (pid OR failures OR attended);
CREATE INDEX runs_active ON runs (position)
WHERE (state != 'ended' OR (worktree != '' AND NOT is_kept)) AND (state != 'queued' OR pid OR failures OR attended);
CREATE INDEX runs_kept ON runs (since) WHERE is_kept;
CREATE INDEX dialogs_of_seat ON dialogs (device, seat, opened_at) WHERE state IN ('open', 'answered');

-- A project's address reaches no run's seat, and each queued run has one.
CREATE INDEX seats_not_runs ON seats (project)
WHERE away_from IS NULL AND name NOT GLOB '*#run-[0-9a-f][0-9a-f][0-9a-f][0-9a-f][0-9a-f][0-9a-f][0-9a-f][0-9a-f]';
CREATE INDEX remote_seats_not_runs ON remote_seats (project)
WHERE away = 0 AND name NOT GLOB '*#run-[0-9a-f][0-9a-f][0-9a-f][0-9a-f][0-9a-f][0-9a-f][0-9a-f][0-9a-f]';

-- Projects of this machine in which an ask starts an agent. `terms` is a Terms message.
CREATE TABLE on_call (project TEXT PRIMARY KEY, terms BLOB NOT NULL) WITHOUT ROWID;

CREATE TABLE runs (
    key TEXT PRIMARY KEY,
    seat TEXT NOT NULL,
    project TEXT NOT NULL,
    terms BLOB NOT NULL,
    state TEXT NOT NULL,
    since REAL NOT NULL,
    type TEXT NOT NULL,
    thread TEXT NOT NULL,
    origin TEXT NOT NULL,
    depth INTEGER NOT NULL,
    attended INTEGER NOT NULL,
    why TEXT NOT NULL,
    position INTEGER NOT NULL,
    not_before REAL NOT NULL,
    spent REAL NOT NULL,
    failures INTEGER NOT NULL,
    closings INTEGER NOT NULL,
    rung INTEGER NOT NULL,
    launch INTEGER NOT NULL,
    number INTEGER NOT NULL,
    pid INTEGER NOT NULL,
    pid_start REAL NOT NULL,
    is_counted INTEGER NOT NULL,
    session TEXT NOT NULL,
    resume TEXT NOT NULL,
    tokens REAL,
    cost REAL,
    currency TEXT NOT NULL,
    worktree TEXT NOT NULL,
    is_kept INTEGER NOT NULL
) WITHOUT ROWID;
CREATE INDEX runs_seat ON runs (seat);
CREATE INDEX runs_thread ON runs (thread);
CREATE INDEX runs_since ON runs (since);
CREATE INDEX runs_unfinished ON runs (position) WHERE state != 'ended' OR (worktree != '' AND NOT is_kept);

-- The asks that each run has been given. `outcome` is NULL while one is open.
CREATE TABLE run_asks (
    entry TEXT NOT NULL,
    run TEXT NOT NULL,
    position INTEGER NOT NULL,
    device TEXT NOT NULL,
    prompted INTEGER NOT NULL,
    blocked INTEGER NOT NULL,
    draft BLOB,
    is_closing_message INTEGER NOT NULL,
    released INTEGER NOT NULL,
    cause TEXT NOT NULL,
    outcome TEXT,
    answer TEXT NOT NULL,
    PRIMARY KEY (entry, run)
) WITHOUT ROWID;
CREATE INDEX run_asks_run ON run_asks (run, position);
CREATE INDEX run_asks_open ON run_asks (position) WHERE outcome IS NULL;

-- Starts and reported cost, for the daily caps.
CREATE TABLE spending (project TEXT NOT NULL, at REAL NOT NULL, starts INTEGER NOT NULL, cost REAL);
CREATE INDEX spending_project ON spending (project, at);

-- The same of other machines, as their cards tell. `card` is a RunCard message.
CREATE TABLE remote_on_call (
    project TEXT NOT NULL,
    device TEXT NOT NULL,
    agent TEXT NOT NULL,
    may_start INTEGER NOT NULL,
    PRIMARY KEY (project, device)
) WITHOUT ROWID;
CREATE TABLE remote_runs (
    device TEXT NOT NULL,
    seat TEXT NOT NULL,
    card BLOB NOT NULL,
    PRIMARY KEY (device, seat)
) WITHOUT ROWID;

-- Permission dialogs, here and on the machines on which this one holds `approve`.
CREATE TABLE dialogs (
    id TEXT NOT NULL,
    device TEXT NOT NULL,
    seat TEXT NOT NULL,
    tool TEXT NOT NULL,
    input TEXT NOT NULL,
    opened_at REAL NOT NULL,
    answerable INTEGER NOT NULL,
    location TEXT NOT NULL,
    state TEXT NOT NULL,
    changed_at REAL NOT NULL,
    verdict BLOB NOT NULL,
    told TEXT NOT NULL,
    PRIMARY KEY (id, device)
);
CREATE INDEX dialogs_waiting ON dialogs (opened_at) WHERE state IN ('open', 'answered');

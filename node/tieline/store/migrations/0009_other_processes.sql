-- A session can be open in several terminals. Its seat's row has the process that reported last.
CREATE TABLE other_processes (
    seat TEXT NOT NULL,
    pid INTEGER NOT NULL,
    start REAL NOT NULL,
    headless INTEGER NOT NULL,
    PRIMARY KEY (seat, pid)
) WITHOUT ROWID;

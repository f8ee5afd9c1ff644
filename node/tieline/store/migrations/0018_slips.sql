-- Requests of CI jobs that this machine holds for another, and their answers until the job collects them.
CREATE TABLE slips (
    mesh TEXT, id BLOB, job TEXT NOT NULL, machine TEXT NOT NULL, since REAL NOT NULL, size INTEGER NOT NULL,
    answer BLOB, slip BLOB, PRIMARY KEY (mesh, id)
) STRICT;

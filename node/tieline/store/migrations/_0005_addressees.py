"""Lists each entry's addressees, which only its body named."""

import apsw

from tieline_proto.events_pb2 import Event


def migrate(connection: apsw.Connection) -> None:
    connection.execute(
        "CREATE TABLE addressees (seq INTEGER, device TEXT, seat TEXT, PRIMARY KEY (seq, device, seat))"
        " WITHOUT ROWID"
    )
    own = connection.execute("SELECT value FROM meta WHERE key = 'lanes_device'").get
    entries = connection.execute("SELECT seq, entries.author, body FROM entries JOIN journal USING (seq)")
    for seq, author, body in entries:
        for to in Event.FromString(body).entry.to:
            device = "" if to.device == own else to.device or author
            connection.execute("INSERT OR IGNORE INTO addressees VALUES (?, ?, ?)", (seq, device, to.seat))

-- An aside is a room's entry that is addressed to others. It is kept once for all the seats that have yet to read it.
CREATE TABLE asides (
  room TEXT NOT NULL,
  number INTEGER NOT NULL,
  entry TEXT NOT NULL,
  arrival INTEGER NOT NULL,
  delivered_at REAL NOT NULL,
  holders INTEGER NOT NULL,
  PRIMARY KEY (room, number)
) WITHOUT ROWID;
CREATE UNIQUE INDEX asides_entry ON asides (entry);

-- A room's last number, and how many of this machine's seats are present in it.
CREATE TABLE aside_rooms (room TEXT PRIMARY KEY, last INTEGER NOT NULL, listeners INTEGER NOT NULL) WITHOUT ROWID;

-- A seat holds the asides above `after`, as far as `upto`. While it is present, its last span in the room is open.
CREATE TABLE aside_spans (
  seat TEXT NOT NULL, room TEXT NOT NULL, after INTEGER NOT NULL, upto INTEGER,
  PRIMARY KEY (seat, room, after)
) WITHOUT ROWID;
CREATE INDEX aside_spans_room ON aside_spans (room, after, upto);
CREATE INDEX aside_spans_open ON aside_spans (seat, room) WHERE upto IS NULL;

INSERT INTO aside_rooms SELECT room, 0, count(*) FROM members WHERE device = '' AND present GROUP BY room;
INSERT INTO aside_spans SELECT seat, room, 0, NULL FROM members WHERE device = '' AND present;

-- `seats.unread` counts the closed spans. The open ones are added when a seat is read.
CREATE TRIGGER span_added AFTER INSERT ON aside_spans WHEN new.upto IS NOT NULL BEGIN
  UPDATE seats SET unread = unread + new.upto - new.after WHERE name = new.seat;
END;
CREATE TRIGGER span_closed AFTER UPDATE OF upto ON aside_spans BEGIN
  UPDATE seats SET unread = unread + new.upto - new.after WHERE name = new.seat;
  DELETE FROM aside_spans WHERE seat = new.seat AND room = new.room AND after = new.after AND after = upto;
END;
CREATE TRIGGER span_removed AFTER DELETE ON aside_spans WHEN old.upto IS NOT NULL BEGIN
  UPDATE seats SET unread = unread - old.upto + old.after WHERE name = old.seat;
END;

-- The open spans follow `members`. The view holds nothing: a row put into it starts or ends one.
CREATE VIEW listening AS SELECT '' AS seat, '' AS room, 0 AS present WHERE 0;
CREATE TRIGGER listening_starts INSTEAD OF INSERT ON listening WHEN new.present BEGIN
  INSERT INTO aside_rooms VALUES (new.room, 0, 1) ON CONFLICT DO UPDATE SET listeners = listeners + 1;
  INSERT INTO aside_spans SELECT new.seat, room, last, NULL FROM aside_rooms WHERE room = new.room;
END;
CREATE TRIGGER listening_ends INSTEAD OF INSERT ON listening WHEN NOT new.present BEGIN
  UPDATE aside_rooms SET listeners = listeners - 1 WHERE room = new.room;
  UPDATE aside_spans SET upto = (SELECT last FROM aside_rooms WHERE room = new.room)
  WHERE seat = new.seat AND room = new.room
    AND after = (SELECT max(after) FROM aside_spans WHERE seat = new.seat AND room = new.room);
  DELETE FROM aside_rooms
  WHERE room = new.room AND NOT listeners AND NOT EXISTS (SELECT 1 FROM asides WHERE room = new.room);
END;
CREATE TRIGGER member_added AFTER INSERT ON members WHEN new.device = '' AND new.present BEGIN
  INSERT INTO listening VALUES (new.seat, new.room, 1);
END;
CREATE TRIGGER member_changed AFTER UPDATE ON members WHEN new.device = '' AND new.present != old.present BEGIN
  INSERT INTO listening VALUES (new.seat, new.room, new.present);
END;
CREATE TRIGGER member_removed AFTER DELETE ON members WHEN old.device = '' AND old.present BEGIN
  INSERT INTO listening VALUES (old.seat, old.room, 0);
END;

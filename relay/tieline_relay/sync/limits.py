"""Every bound on lanes, cards and carriers, each with its purpose. Times are in seconds."""

MAIL, FILES = LANES = (0, 1)  # in the order in which they are served

# Sizes. A frame is closed once it passes FRAME_BYTES, so the largest stays under a link's 4 MiB.
PARCEL_BYTES = 256 << 10  # a parcel is closed once its events pass this
FRAME_BYTES = 512 << 10
ENVELOPE_BYTES = 3 << 20  # so that no envelope can push a carrier's frame past that
FRAME_EVENTS = 1 << 15  # applied from one frame; the smallest real events fill one with fewer
HEADER_BYTES = 4 << 10
SIGNATURE_BYTES = 64
RECEIPT_BYTES = 8 << 10  # a card for a device that is gone, which holds only cursors
RECORD_BYTES = 256 << 10  # roster records in one envelope; past it, cards bring them a few at a time
MAX_CURSORS = 8  # in a card. A later version may add lanes, whose cursors this one passes over
MAX_NUMBER = 1 << 62  # positions, epochs and versions fit any database's integers
TAG_BYTES = 12
TRAIL_MARKS = 16  # of a cursor, for a restored sender to find where the two histories part
MAX_SPANS = 64  # in one holding; the sender refills what is not listed
SECRET_BYTES = 16  # of a card
MAX_ROSTERS = 8  # earlier states of this device's roster that a card may still name by their digest
MAX_BOOTS = 8  # remembered of one device, to tell a clone from a restart

# Unconfirmed bytes of one lane on one link
MIN_WINDOW = PARCEL_BYTES
MAX_WINDOW = 4 << 20
QUEUE_DELAY = 0.25  # the window shrinks once it delays what follows it by more than this

# Receipts, marks and presence wait this long for each other, so that they delay no wake-up and share a frame.
LINGER = 0.02
# A relay gathers them too, as every device answers a room entry: so long for each link, and at most.
GATHER, MAX_GATHER = 0.002, 0.1
LINGER_BYTES = 64 << 10  # a larger frame is answered at once, as its sender's window may be waiting

RESEND_AFTER = 15.0  # without a receipt; it doubles each time
MAX_RESEND_AFTER = 240.0
HEARTBEAT = 120.0  # between a card's beats, and between a carrier's inventories, which pass them on
IN_CONTACT = 2.5 * HEARTBEAT  # a card or beat that came by carrier shows a live path for this long
STALE = 30.0  # an older card is written anew for a new link, or it could run out before its first beat came
TRANSIT = 5.0  # allowed for the way from a carrier, in judging whether it took a parcel before an expiry
TWIN_PAUSE = 2.0  # after a sign of a second twin, before either is sent a card
CLONE_REMEMBERED = 86_400.0  # after the last sign of a second twin

# A carrier's spool
PAIR_QUOTA = 256 << 20  # for each sender and recipient
SPOOL_TIME = 30 * 86_400.0
SWEEP_EVERY = 3600.0

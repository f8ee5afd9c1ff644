"""Every bound on records, pairing and links, each with its purpose. Times are in seconds."""

# Formats. Two machines link only if they speak the same version, so that one may rise with any release.
LINK_VERSION = 3
# These are stored, so each is the version that is written, and every earlier one must still be read.
RECORD_VERSION = 1  # raise it only for a record whose meaning an older roster would get wrong
CODE_VERSION = 1  # of invites, offers and the recovery key
ENVELOPE_VERSION = 2  # of parcels and cards, which wait at carriers through an upgrade

# Roster
MAX_RECORDS = 20_000  # bounds a roster's memory; a revocation that cuts something is taken even past it
MAX_ROSTER_BYTES = 64 << 20  # likewise
ROSTER_RESERVE_BYTES = 16 << 20  # what such revocations may add, with the tokens that they re-issue
MAX_RECORD_BYTES = 1 << 20  # a revocation that re-issues 700 tokens still fits
MAX_LISTENER_BYTES = 4096  # any member may publish one, so it is small
MAX_WAITING_RECORDS = 256  # records held until their signer's token arrives
MAX_HOST = 48  # characters, which leaves a name room for its suffix
MAX_CHAIN = 16  # tokens between the root and a device
MAX_ADDRESSES = 8  # of one listener, so that a member cannot make the others dial a crowd
LAST_DATE = 200_000_000_000  # a later expiry cannot be written as a date
MAX_WAITING_BYTES = 16 << 10  # a larger record does not wait; it comes again with the next link

# Pairing
CODE_LIFE = 15 * 60
CODE_SECRET_BYTES = 16
MAX_CODE_CONTACTS = 3  # listeners named in one code, which a person has to paste
MAX_CODE_ADDRESSES = 4  # of each of them
CLOCK_ALLOWANCE = 5 * 60  # a newcomer's clock may be this far ahead before it calls a code expired
MAX_HELD_JOINS = 256  # unanswered requests that a listener holds for one mesh
MAX_JOIN_BYTES = 2048
JOIN_HOLD = 7 * 24 * 3600  # how long a request waits for its inviter, and an answer for its newcomer
LAPSE = 24 * 3600  # a device that was admitted and has not come stops counting as a member, until it does
MAX_CODE_LETTERS = 8192  # the longest code, with room to spare
JOIN_WAIT = 5  # a newcomer stays on the line this long if its inviter is linked

# Connections that have proved nothing yet
STRANGER_TIME = 10  # to finish TLS, and again to prove a key
MAX_STRANGERS = 128  # each can make the listener read a frame, so this bounds their memory
MAX_STRANGERS_OF_SOURCE = 32  # so that one address cannot take every place
FAILURE_BURST = 30  # failed attempts from one address before it is turned away unread
FAILURES_PER_SECOND = 5
MAX_SOURCES = 4096  # addresses whose failures are remembered
MAX_EVIDENCE = 128  # records that a stranger can make the listener check
MAX_CONNECTIONS = 10_000
MAX_STREAMS = 64  # of one connection; a proxy may put several links on one

# Links
MAX_FRAME_BYTES = 4 << 20
PIECE_BYTES = 256 << 10  # the most that gRPC holds of a frame
WHOLE_BYTES = 16 << 10  # a larger frame goes in pieces; it is also the least that may be on its way unread
MAX_UNTAKEN_BYTES = 16 << 20  # the most, on a line that keeps up
UNTAKEN_GROWTH = 7  # for each byte read at once, so that a fast line soon takes frames in large pieces
RECORDS_FRAME_BYTES = 256 << 10
DIAL_TIME = 10  # to connect and get a first answer
QUEUE_TIME = 120  # for a link's first answer, from a listener that is there and has its opening
ROSTER_TIME = 120  # to merge rosters, once both keys are proved
KEEPALIVE = 10  # of silence before an HTTP/2 ping, and again before the connection is closed
BEAT = 3  # of silence before a ping, and again before the link stops counting as one, though it stays open
PING_INTERVAL = 30  # end to end, for a proxy answers HTTP/2 pings itself; also measures clock skew
SILENCE = 180  # ends a link
FAREWELL_TIME = 0.8  # a link that is being closed is gone within a second
CROSSED_DIALS = 5  # two links of one pair made within this time are both ends dialling at once
MAX_QUEUED_FRAMES = 512  # pairing frames and pongs that wait for a peer that does not read
TICK = 5
QUICK_REDIAL = 2  # the longest pause in the first minute of an outage
ENQUIRY_PAUSE = 5  # between asking an address who listens there now
SLOW_REDIAL = 30  # the longest pause of all

# What linked devices can cost
MAX_NEW_RECORDS = 500  # in one frame, as each is a signature to check
MAX_FRAME_PARTS = 512  # envelopes, holdings or contacts in one frame, beyond two for each device
MAX_LINKS = 256  # of one mesh with one process
MAX_HANDSHAKES = 4  # of one device at once
MAX_HELD_BYTES = 128 << 20  # frames part-way in or out, of one mesh's links together, or of all strangers
MEMBER_SHARE = 0.8  # of the process's time, for one device
GUEST_SHARE = 0.2
MESH_SHARE = 0.5  # for one mesh, on a relay that serves several
WORK_CREDIT = 10  # a device may be this far ahead of its share

# How long a command waits for links
SPREAD_TIME = 5  # after a pairing or a revocation, for the linked machines to take it in
LEAVE_TIME = 30  # to hand over what is unsent
SYNC_TIME = 300  # unless `sync` is given another

# The relay process
MESH_QUOTA = 4 << 30  # bytes of parcels that one mesh may leave, unless its code says otherwise
HTTP_TIME = 10  # for a whole request and its answer, on the port of the metrics
MAX_HTTP_REQUESTS = 64  # at once, as each has a thread; a further one ends the oldest

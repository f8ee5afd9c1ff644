"""Every bound on records, pairing and links, each with its purpose. Times are in seconds."""

PROTOCOL_VERSION = 1

# Roster
MAX_RECORDS = 20_000  # bounds a roster's memory; a revocation from an admin is taken even past it
MAX_RECORD_BYTES = 1 << 20  # a revocation that re-issues 700 tokens still fits
MAX_LISTENER_BYTES = 4096  # any member may publish one, so it is small
MAX_WAITING_RECORDS = 256  # records held until their signer's token arrives
MAX_CHAIN = 16  # tokens between the root and a device
MAX_ADDRESSES = 8  # of one listener, so that a member cannot make the others dial a crowd

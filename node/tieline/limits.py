"""Every fixed bound of a node, with its purpose. What a user may change is in `settings.py`."""

# Text, in characters unless named otherwise.
LONG_TEXT = 1_500  # Past this the sender is told that its entry is long.
TLDR_REQUIRED = 2_400  # Past this an entry needs a summary.
TLDR = 600
TEXT_BYTES = 256 * 1024
CLIP = 1_200  # Non-waking entries are cut to this in an inbox.
ASIDE = 120  # And those that are addressed to others, to this.
ANSWER = 10_000  # Harnesses start to cut a tool's result about here.
PART = 7_000  # One numbered part, with room left for its header, summary and quoting.
ENTRY_OVERHEAD = 220  # What an entry's header is reckoned to take of an answer.
LINE = 300  # A focus, subject, reason or note.
NAME = 64  # A project, seat, room or host.
REQUEST_ID = 200
PATH = 4_096

# Counts.
ADDRESSEES = 64
FOCUS_FILES = 100
SEARCH_WORDS = 32
HISTORY = 30  # Entries that history and search give when no limit is named.
HISTORY_SCAN = 50_000  # Entries that history looks through for one writer's.
BOARD = 100  # Open asks that `pending` lists on each side.
FINISHED = 20  # Answered REQUESTs that `pending` lists.
BELL_ENTRIES = 50  # Entries that one wake-up lists. It counts them all.
PARKED = 1_000  # Entries that one seat may have waiting for its budget.
NOTIFY_TARGETS = 10
TWINS = 20  # Earlier recipients of one text that are counted. From there on, a copy says "at least".
CHAIN = 256  # Wake-ups that an entry's chain recalls, and so the highest loop limit.
ROUND = 8  # Wake-ups that another machine may claim between two of one seat's entries.
CARD_SEATS = 2_000
CARD_GONE_SEATS = 100  # Gone unnamed seats that a card still lists, so that they can be replied to.
CARD_EDITS = 30  # A seat's latest edits.
CARD_ROOMS = 1_000  # Open rooms in a mesh. A card lists as many archived ones again.
CARD_MEMBERS = 20_000  # Places of seats in rooms, in one card.

# What one other machine may keep here, until it is revoked.
PEER_SEATS = 2 * CARD_SEATS
PEER_ROOMS = 2 * CARD_ROOMS
PEER_MEMBERS = 2 * CARD_MEMBERS
PEER_SET_ASIDE = 10_000  # Events. Their writer has been told, so the oldest are dropped.
PEER_SET_ASIDE_BYTES = 64 * 1024 * 1024

# Bytes.
ATTACHMENT = 64 * 1024 * 1024
ATTACHMENTS = 8
CHUNK = 256 * 1024
REPLY_BYTES = 3 * 1024 * 1024  # Entries in one answer. A stock gRPC client takes 4 MiB.
REQUEST_BYTES = 2 * 1024 * 1024  # The largest text, with every character escaped in JSON.
STDIN_BYTES = 16 * 1024 * 1024  # A hook's event, which holds a tool's whole result, or a line of MCP.

# Seconds.
REQUEST_TIME = 30.0  # For an HTTP request to arrive whole.
CLOCK_DRIFT = 60.0  # How far ahead a peer's clock may pull this node's logical one.
FRESH_CARD = 5.0  # A machine that was heard this lately has no seat that is not known here.
BEHIND_HOLD = 10.0  # How long wake-ups wait for the rest of a peer's backlog.
COPY_WINDOW = 3_600.0  # Separate sends this close together are copies.
FOCUS_FRESH = 4 * 3_600.0  # Triage ignores an older focus.
EDIT_FRESH = 900.0  # How long an edit counts as "just edited".
SEEN_STEP = 60.0  # A seat's last sign of life is stored no more often than this.
DORMANT = 86_400.0  # A seat that is not live and this long silent is left out of lists and broadcasts.
LATE_LINE = 600.0  # How long after a call's end `say` still reaches the other seat.
RING_VERDICT = 3.0  # How long `call` waits for a remote node to choose between ringing and busy.
FINISHED_AGE = 86_400.0  # How long an answered REQUEST stays on the board.
PRUNE_AGE = 30 * 86_400.0
LONGEST_DURATION = 3_650 * 86_400.0

# Commits.
BUNDLE = ATTACHMENTS * ATTACHMENT
BUNDLE_SPARE = 64 * 1024  # A bundle whose start is a guess takes in older commits up to this size.
BUNDLE_UNSURE = 1024 * 1024  # Past this size, commits that a recipient may well have wait until it asks.
BASES = 64  # Commits that an entry names as those which its bundle builds on.
SUBJECTS = 10  # Subjects, and changed files, that an entry lists.
SUBJECT = 120
CARD_SAMPLE = 24  # Commits by which a card tells what a repository has.
LACK_SAMPLE = 256  # The same, when asking for the rest.
LACKS = 8  # How often one machine may ask for the rest of one entry.
CARD_PROJECTS = 50
DIFF_LISTED = 1_000  # Files that the page's diff lists.
DIFF_FILES = 100  # Those of them whose changes it shows, up to the next two bounds in all.
DIFF_LINES = 10_000
DIFF_BYTES = 1024 * 1024
DIFF_FILE = 4 * 1024 * 1024  # A larger file is not compared.
FETCH_WAIT = 60.0  # Seconds for which `fetch` waits for what has not arrived.
GIT_TIME = 600.0  # Seconds that one git command may take.
GIT_GLANCE = 10.0  # The same, for one that only says which repository a folder is in.

# Agents on call.
DAY = 86_400.0  # The daily caps count the last 24 hours.
RUN_RETRIES = 1  # How often a run that failed is tried again.
RUN_CLOSINGS = 3  # Runners that are launched to send what a run left, before the node answers by itself.
RUN_NUDGES = 3  # Further prompts for an agent that ends its turn at a denial.
RUN_DEPTH = 3  # Agents on call in a row, each started by the one before.
RUN_MAX = 64  # The highest `--max`.
RUN_QUEUE = 1_000  # Asks that may wait for an agent on one machine.
RUN_IDLE = 600.0  # Seconds after which an idle agent is stopped.
RUN_SILENCE = 900.0  # Seconds without a word or a tool call, after which an agent is taken to hang.
RUN_START_TIME = 60.0  # Seconds in which a runner must report.
RUN_CLOSE_TIME = 300.0  # Seconds in which a runner must close.
RUN_GRACE = 3.0  # Seconds between asking a process to end and killing it.
RUN_LIMIT_WAIT = 900.0  # Seconds before trying again after a usage limit that named no time.
RUN_LOG_ITEM = 4_000  # Characters of one message or tool result in a run's log.
RUN_LOG_BYTES = 16 * 1024 * 1024
RUN_LOG_PIECE = 128 * 1024  # Bytes of a log that go out at once.
LOGIN_TIME = 30.0  # Seconds for the login shell.
HANDSHAKE_TIME = 120.0  # Seconds in which an agent must open a session.
CHECK_OUTPUT = 1_500  # Bytes, from the end of what `--check` or `--setup` printed, that go to the asker.
DIALOG_INPUT = 256 * 1024  # Bytes. A larger input cannot be shown whole, so it cannot be approved.
ERRAND_AGE = 60.0  # Seconds after which an approval, or a stop from another machine, is void.
ERRAND_WAIT = 20.0  # Seconds that the person waits to hear that it was taken.

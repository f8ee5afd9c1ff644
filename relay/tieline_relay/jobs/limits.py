"""Every bound on CI jobs, each with its purpose. Times are in seconds."""

SECRET_LIFE = 90 * 24 * 3600  # unless it is given another
MAX_TARGETS = 16  # projects in one secret
FILES_BYTES = 1 << 20  # all the files of one entry
PATIENCE = 60  # for which `send` tries listeners that do not answer

MAX_SLIP_BYTES = 3 << 20  # the largest text with every character escaped, and the files
HOLD = 7 * 24 * 3600  # how long a slip waits for its machine
ANSWER_WAIT = 5  # a job stays on the line this long if the machine is linked
MAX_HELD = 2_000  # unanswered slips of one secret, at one listener
MAX_HELD_BYTES = 64 << 20  # those of all the secrets of one mesh
MAX_ANSWERS = 256  # kept for their jobs to collect; a job whose answer is pushed out asks again
UNDER_WAY = 16  # slips passed down one link and not answered yet
MAX_SERVING = 64  # passed-on slips that a machine works on at once
REPEAT = 10  # before a slip that got no answer is passed on again

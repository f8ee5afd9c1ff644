"""CI jobs. All that hold one secret share one token in the roster. They never link: each leaves a slip."""

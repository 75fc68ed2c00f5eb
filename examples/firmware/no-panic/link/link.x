/* The image is never run, so it needs only a root from which to keep code. */
ENTRY(_start)

"""Why an answer was wrong, and what a right one rested on, found by asking again."""

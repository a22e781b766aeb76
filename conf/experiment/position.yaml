# @package _global_
# Is evidence lost in the middle of a long record? Every arm is contrasted with `needs_middle`.
arms: [needs_middle, needs_first, needs_last, full]

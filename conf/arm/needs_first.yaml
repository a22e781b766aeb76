_target_: carepath.arms.context.position.NeedsFirst

_target_: carepath.arms.context.base.Bm25
rewrites: 2

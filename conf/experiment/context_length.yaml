# @package _global_
# How much context does the model need? The newest evidence and a search, each at three budgets.
arms: [full, latest_500, latest_2000, latest_8000, bm25_500, bm25_2000, bm25_8000]
arm:
  latest_500: {like: latest, context_tokens: 500}
  latest_2000: {like: latest, context_tokens: 2000}
  latest_8000: {like: latest, context_tokens: 8000}
  bm25_500: {like: bm25, context_tokens: 500}
  bm25_2000: {like: bm25, context_tokens: 2000}
  bm25_8000: {like: bm25, context_tokens: 8000}

# @package _global_
# Does retrieval narrow the gap between task accuracy and strict success? Every arm is contrasted
# with `latest`, which spends the same budget without searching.
arms: [latest, bm25, dense, hybrid, timeline_rag, iterative, summary, agent, oracle_evidence]

"""How sure a model was of an answer, and which patients it could keep. No store and no model."""

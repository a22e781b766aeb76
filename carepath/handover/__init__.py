"""From a hospital's hand-over to the tables that `cohort=tables` reads."""

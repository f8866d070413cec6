"""Labelling more recordings than one sitting allows: into a table, with a journal, on one machine or many."""

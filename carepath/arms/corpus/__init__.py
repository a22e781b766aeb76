"""Guidelines and other documents, searched beside the record in the editions then in force."""

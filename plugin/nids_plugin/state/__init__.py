"""What a running plugin keeps on disk, and how an earlier release's files are taken up."""

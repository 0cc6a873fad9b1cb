"""What publishing and mirroring share: upload, commit the head, write pages, delete, and mark it all done."""

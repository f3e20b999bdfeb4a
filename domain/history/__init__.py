"""What has been received. Records merge to the same result in any order, any number of times."""

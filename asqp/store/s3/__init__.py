"""The work directory in an object store that speaks S3. Only this package needs the extra `s3`."""

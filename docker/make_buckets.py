"""Make the named S3 buckets, unless they exist."""

import sys

import boto3

s3 = boto3.client("s3")
existing = {bucket["Name"] for bucket in s3.list_buckets()["Buckets"]}
for name in set(sys.argv[1:]) - existing:
    s3.create_bucket(Bucket=name)

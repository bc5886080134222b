"""The file tools read and write the disk through this package."""

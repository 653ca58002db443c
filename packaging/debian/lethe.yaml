# The settings of lethe.service. Give a command the same ones, as the same user:
#
#   sudo -u lethe lethe --config /etc/lethe/lethe.yaml doctor
#
# Choose the database and the archive before the first start, which makes the store.

data: /var/lib/lethe

# Keep a copy of this file, and keep it out of the backups of /var/lib/lethe.
# Losing it loses every personal value.
master-key: /var/lib/lethe-key/master.key

listen: 127.0.0.1:7410

# database: postgres://lethe:PASSWORD@db.example.org/lethe
# archive: s3://audit/lethe?region=eu-west-1

package main

// tableRows are the work that Lethe is compared with its peers on. "Ahead of" a peer is 1x.
func tableRows() []row {
	// Which batch size suits immudb depends on the disk.
	keyValue := peer{"immudb key-value", []side{immudbKeyValue(1, 250), immudbKeyValue(1, 1000)}}
	oneInsert := plainInsert(1).withTenth().asPeer("one-writer INSERT")
	inserts := plainInsert(32).asPeer("plain INSERT")
	return []row{
		row{
			name: "bulk", work: "Bulk append", events: 200_000, lethe: bulkSide(),
			targets: []target{
				times(2, keyValue), times(1, tesseraBulk().asPeer("Tessera")),
				lessDisk(immudbSQL(1000).asPeer("immudb SQL")), underMiB(200),
			},
		}.on(sqlite),
		row{
			name: "writers", work: "64 writers", events: 100_000, lethe: appendFrom(64),
			targets: []target{times(2, tesseraWriters(64).asPeer("Tessera"))},
			others:  []side{immudbKeyValue(64, 1)},
		}.on(sqlite),
		row{
			name: "writer", work: "One writer", events: 10_000, lethe: appendFrom(1),
			targets: []target{times(1.5, immudbSQL(1).asPeer("immudb SQL"))},
			others:  []side{immudbKeyValue(1, 1), tesseraWriters(1).withTenth()},
		}.on(sqlite),
		httpRow(times(5, immudbServerSQL()), times(1, immudbServerKeyValue())).on(sqlite),
		row{
			name: "writers", work: "32 writers", events: 100_000, lethe: appendFrom(32),
			targets: []target{times(2, inserts)},
		}.on(postgres),
		projectedRow(times(1, inserts)).on(postgres),
		row{
			name: "bulk", work: "Bulk append", events: 200_000, lethe: bulkSide(),
			targets: []target{times(0.5, plainCopy().asPeer("COPY"))},
		}.on(postgres),
		rebuildRow(times(10, oneInsert)).on(postgres),
		row{
			name: "prune", work: "Prune with no projection", events: 100_000,
			lethe:   side{name: "Lethe Prune", prepare: fillForPrune, run: prune},
			targets: []target{times(22, oneInsert)},
		}.on(postgres),
		row{
			name: "verify", work: "Verify", events: 200_000, fixedSize: true,
			lethe:   side{name: "Lethe Verify", reads: "Lethe", prepare: fill, run: verify},
			targets: []target{times(1, immudbVerify().asPeer("immudb SQL"))},
			others:  []side{tesseraVerify()},
		}.on(sqlite),
		row{
			name: "search", work: "Newest 50 of one actor", events: 200_000, fixedSize: true,
			lethe:   side{name: "Lethe Search", reads: "Lethe", prepare: fill, run: searchActors},
			targets: []target{times(1.0/3, immudbSearch().asPeer("immudb SQL"))},
		}.on(sqlite),
	}
}

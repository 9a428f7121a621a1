import { isBusy, type SqliteFile } from '../sqlite-file.ts';
import { formatAfter, olderIsRunning, type Upgrade, upgradeJson } from './upgrade.ts';

const PAGE = 'SELECT rowid, kind, id, json FROM records WHERE rowid > ? ORDER BY rowid LIMIT 100';

interface Row {
  readonly rowid: number;
  readonly kind: string;
  readonly id: string;
  readonly json: string;
}

/**
 * One transaction, so a kill leaves the old format whole. An older jobwire checks the format only
 * when it opens the file, so it must not have it open. SQLite's exclusive mode sees to that.
 */
export function upgradeSqlite(db: SqliteFile, upgrade: Upgrade): void {
  db.exec('PRAGMA locking_mode = EXCLUSIVE');
  try {
    db.atomically(() => {
      for (let rows = db.rows<Row>(PAGE, 0); rows.length > 0; ) {
        for (const row of rows) {
          const json = upgradeJson(upgrade, row, row.json);
          if (json !== row.json)
            db.run('UPDATE records SET json = ? WHERE rowid = ?', json, row.rowid);
        }
        rows = db.rows<Row>(PAGE, rows.at(-1)?.rowid ?? 0);
      }
      db.exec(`PRAGMA user_version = ${formatAfter(upgrade.steps)}`);
    });
  } catch (error) {
    throw isBusy(error) ? olderIsRunning(upgrade) : error;
  } finally {
    // The lock is given up by the next read.
    db.exec('PRAGMA locking_mode = NORMAL; PRAGMA user_version');
  }
  // Else the log would stay as large as all the records.
  db.exec('PRAGMA wal_checkpoint(TRUNCATE)');
}

import type { ReactNode } from 'react';
import { Link } from 'react-router';
import { Loaded, More, type Paged, type Query } from './states';

export interface Column<Row> {
  header: string;
  cell: (row: Row) => ReactNode;
  numeric?: boolean;
  /** Takes the spare width, and cuts its text off. */
  grow?: boolean;
}

interface TableProps<Row> {
  label: string;
  columns: Column<Row>[];
  rows: readonly Row[];
  rowKey: (row: Row, index: number) => string | number;
  /** Makes the first cell a link that covers its row. */
  to?: (row: Row) => string;
  empty?: ReactNode;
}

const classOf = ({ numeric, grow }: Omit<Column<never>, 'cell'>) => (numeric ? 'numeric' : grow ? 'grow' : undefined);

export function Table<Row>({ label, columns, rows, rowKey, to, empty }: TableProps<Row>) {
  if (rows.length === 0 && empty) return empty;
  return (
    <div className="table">
      <table aria-label={label}>
        <thead>
          <tr>
            {columns.map((column) => (
              <th key={column.header} scope="col" className={classOf(column)}>
                {column.header}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row, index) => (
            <tr key={rowKey(row, index)}>
              {columns.map((column, position) => (
                <td key={column.header} className={classOf(column)}>
                  {to && position === 0 ? (
                    <Link className="row-link" to={to(row)}>
                      {column.cell(row)}
                    </Link>
                  ) : (
                    column.cell(row)
                  )}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

type QueryTableProps<Row> = Omit<TableProps<Row>, 'rows'> & { query: Query<Row[]> | (Query<Row[]> & Paged) };

/** A query's rows once they are there, and a button for its next page. */
export function QueryTable<Row>({ query, ...table }: QueryTableProps<Row>) {
  return (
    <>
      <Loaded query={query}>{(rows) => <Table rows={rows} {...table} />}</Loaded>
      {'hasNextPage' in query && <More query={query} />}
    </>
  );
}

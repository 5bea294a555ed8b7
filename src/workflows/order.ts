import { suggest } from '../config/problems.js';

export type Report = (path: readonly (string | number)[], message: string) => void;

/**
 * Each node's ancestors, by node, in an order in which the nodes could run one by one and which otherwise follows the
 * definition. Reports cycles and dangling names.
 */
export function ancestry(
  nodes: Readonly<Record<string, { readonly needs: readonly string[] }>>,
  report: Report,
): Map<string, string[]> {
  const ancestors = new Map<string, string[]>();
  const visit = (name: string, trail: readonly string[]): string[] => {
    const known = ancestors.get(name);
    if (known) return known;
    const found = new Set<string>();
    for (const [index, need] of (nodes[name]?.needs ?? []).entries()) {
      const path = [...trail, name];
      if (!Object.hasOwn(nodes, need))
        report([name, 'needs', index], `There is no node "${need}". ${suggest(need, Object.keys(nodes))}`);
      else if (path.includes(need))
        report(
          [name, 'needs', index],
          `These need each other: ${[...path.slice(path.indexOf(need)), need].join(' → ')}`,
        );
      else for (const ancestor of [...visit(need, path), need]) found.add(ancestor);
    }
    ancestors.set(name, [...found]);
    return [...found];
  };
  for (const name of Object.keys(nodes)) visit(name, []);
  return ancestors;
}

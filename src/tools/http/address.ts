export const nacosPrefix = 'nacos://';

/** `URL.origin` is "null" for a nacos:// address. */
export function originOf({ protocol, host }: URL): string {
  return `${protocol}//${host}`;
}

/** What a request asks for. A nacos:// address may have no path at all. */
export function pathOf({ pathname, search }: URL): string {
  return (pathname || '/') + search;
}

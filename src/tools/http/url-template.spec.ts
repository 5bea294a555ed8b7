import fc from 'fast-check';
import { UrlTemplate } from './url-template.js';

const pieces = fc.constantFrom(
  '.',
  '..',
  '/',
  '\\',
  '?',
  '#',
  '&',
  '=',
  '%',
  '%2e',
  '@',
  ';',
  '\r\n',
  '{id}',
  '$&',
  '\ud800',
  '单',
  'a',
);
const hostile = fc.oneof(fc.string({ unit: 'binary' }), fc.string({ unit: pieces, maxLength: 5 }));

describe('a URL template', () => {
  const template = new UrlTemplate('http://erp.test/orders/{id}/lines?mode=safe&q={term}', ['id', 'term']);

  it('keeps a value inside its path segment, or refuses it', () =>
    fc.assert(
      fc.property(hostile, (id) => {
        let path: string;
        try {
          path = template.render({ id }, []);
        } catch (error: any) {
          expect(error.name).toBe('ToolError');
          expect(id.includes('.') || !id.trim()).toBe(true);
          return;
        }
        const url = new URL(template.origin + path);
        expect(url.pathname.split('/').map(decodeURIComponent)).toEqual(['', 'orders', id.toWellFormed(), 'lines']);
        expect([url.host, url.search, url.hash]).toEqual(['erp.test', '?mode=safe&q=', '']);
      }),
      { seed: 1, numRuns: 1000 },
    ));

  it('keeps names and values inside their query pair', () =>
    fc.assert(
      fc.property(hostile, hostile, hostile, (term, name, value) => {
        const url = new URL(template.origin + template.render({ id: 1, term }, [[name, value]]));
        expect(url.pathname).toBe('/orders/1/lines');
        expect([...url.searchParams]).toEqual([
          ['mode', 'safe'],
          ['q', term.toWellFormed()],
          [name.toWellFormed(), value.toWellFormed()],
        ]);
      }),
      { seed: 1, numRuns: 500 },
    ));

  it.each(['', ' ', '.', '..', '..;', '../admin', 'a\\..\\b', null, undefined, [['a']]])('refuses %j in a path', (id) =>
    expect(() => template.render({ id }, [])).toThrow('id '),
  );

  it('takes names beyond ASCII', () => {
    expect(new UrlTemplate('http://erp.test/{单号}?q={词}', ['单号', '词']).render({ 单号: 'v1.2', 词: 2 }, [])).toBe(
      '/v1.2?q=2',
    );
  });

  it('refuses an argument that repeats a fixed query parameter', () => {
    expect(() => template.render({ id: 1, Mode: 'raw' }, [])).toThrow('Mode is not a parameter');
  });

  it.each([
    ['http://{id}.erp.test/', 'host'],
    ['http://erp.test{id}', 'host'],
    ['http://erp.test/{ids}', 'Did you mean "id"'],
    ['http://erp.test/{id', 'Braces'],
    ['http://erp.test/?{id}=1', 'Braces'],
    ['http://erp.test/?id=1', 'both fixed'],
    ['http://erp.test/#{id}', '%23'],
  ])('refuses %s', (address, message) => expect(() => new UrlTemplate(address, ['id'])).toThrow(message));
});

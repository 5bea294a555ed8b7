export default async ({ id, name, fail }, { media }) => {
  const { bytes, mediaType } = await media.read(id);
  const copy = await media.attach(bytes, { name, mediaType });
  if (fail) throw new Error('The copier jammed.');
  return copy;
};

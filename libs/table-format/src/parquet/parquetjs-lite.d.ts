declare module 'parquetjs-lite/lib/reader.js' {
  const reader: {
    ParquetEnvelopeReader: new (
      read: (offset: number, length: number) => Promise<Buffer>,
      close: () => void,
      size: number,
    ) => { readFooter(): Promise<unknown> };
  };
  export default reader;
}

// ESLint selectors for code that decides by a table version's number, instead of by a field of its features.

const message =
  'Read a named field of TableFeatures (libs/contracts/src/table-features.ts), and not the version number.';

/** Matches a node whose `child` is a variable or a property with such a name, alone or as in `Number(name)`. */
function named(child, pattern) {
  const paths = [
    'name',
    'property.name',
    'expression.property.name',
    'arguments.0.name',
    'arguments.0.property.name',
  ];
  return `:matches(${paths.map((path) => `[${child}.${path}=${pattern}]`).join(', ')})`;
}

const anyVersion = (child) => named(child, '/[vV]ersion$/');
const tableVersion = (child) =>
  `:matches(${named(child, '/[tT]ableVersion$/')}, [${child}.property.name='version']${named(`${child}.object`, '/^config$/')})`;

/** Log blocks and manifests have versions too, but those are compared with numbers below 4. */
const NUMBER = String.raw`/^\D?([4-9]|1\d)\D?$/`;
const [FIRST, SECOND] = [String.raw`/^\D?[68]\D?$/`, String.raw`/^\D?[89]\D?$/`];

export const TABLE_VERSION_RULES = [
  `BinaryExpression${anyVersion('left')}[right.raw=${NUMBER}]`,
  `BinaryExpression${anyVersion('right')}[left.raw=${NUMBER}]`,
  `BinaryExpression[operator=/^[<>]=?$/]:matches(${tableVersion('left')}, ${tableVersion('right')})`,
  `SwitchStatement${anyVersion('discriminant')} > SwitchCase[test.raw=${NUMBER}]`,
  `MemberExpression[computed=true]${tableVersion('property')}`,
  `ObjectExpression[properties.0.key.raw=${FIRST}][properties.1.key.raw=${SECOND}]`,
  `ArrayExpression[elements.0.raw=${FIRST}][elements.1.raw=${SECOND}]`,
  `TSUnionType[types.0.literal.raw=${FIRST}][types.1.literal.raw=${SECOND}]`,
  ":not(VariableDeclarator[id.name='INITIAL_VERSION_KEY']) > Literal[value='hoodie.table.initial.version']",
].map((selector) => ({ selector, message }));

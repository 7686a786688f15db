import { suite } from './suite.ts';

export default suite(['apps/api/test/**/*.fuzz.ts']);

import { suite } from './suite.ts';

export default suite(['apps/cli/test/**/*.install.ts']);

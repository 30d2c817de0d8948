/** Routes for common backends, made of public config alone. */

export { graphql } from './graphql.js';

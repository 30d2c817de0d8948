// Both clients as an app would set them up, as the page's globals `apollo` and `urql`.

import { ApolloClient, gql, HttpLink, InMemoryCache } from '@apollo/client';
import { Client, cacheExchange, fetchExchange } from '@urql/core';

const headers = () => ({ authorization: `Bearer ${window.token}` });

const apollo = new ApolloClient({ link: new HttpLink({ uri: '/graphql' }), cache: new InMemoryCache() });
window.apollo = {
  query: (text) => apollo.query({ query: gql(text), fetchPolicy: 'network-only', context: { headers: headers() } }),
  mutate: (text, variables) => apollo.mutate({ mutation: gql(text), variables, context: { headers: headers() } }),
  cached: (text) => apollo.readQuery({ query: gql(text) }),
  records: () => Object.keys(apollo.extract()).filter((key) => !key.startsWith('ROOT_')),
};

const urql = new Client({
  url: '/graphql',
  exchanges: [cacheExchange, fetchExchange],
  fetchOptions: () => ({ headers: headers() }),
});
function unwrap({ data, extensions, error }) {
  if (error) throw error;
  return { data, extensions };
}
window.urql = {
  query: (text) => urql.query(text, {}, { requestPolicy: 'network-only' }).then(unwrap),
  mutate: (text, variables) => urql.mutation(text, variables).then(unwrap),
  cached: async (text) => (await urql.query(text, {}, { requestPolicy: 'cache-only' })).data,
};
